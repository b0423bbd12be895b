"""Users' files of rows, and the files in which a run's results are kept."""
