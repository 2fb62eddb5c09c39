"""The ways in: the command line, Prefect flows and their deployments."""
