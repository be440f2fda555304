"""The files of a run and of a study. Nothing else knows their layout."""
