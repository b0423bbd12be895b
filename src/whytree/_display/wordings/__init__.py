"""One module per kind of result, which puts it into words. None imports Matplotlib."""
