"""Settings, the generation step, resuming and reports. Nothing here knows of Prefect."""
