"""The system protocols, the sweep driver, the time budget, progress and results."""
