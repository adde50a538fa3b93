"""The Greeting API: its CRD, the decision function, the controller and samples."""
