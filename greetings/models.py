from dashboard.history.models import Subject


class Greeting(Subject):
    """Gives recorded Greetings a page of their own in the admin. It has no table."""

    class Meta:
        proxy = True
