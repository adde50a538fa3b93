"""Create, edit and delete objects of any kind, with a form generated from the kind's schema."""
