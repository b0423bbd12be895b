import gc

import matplotlib

matplotlib.use("Agg")

# A process that has loaded every library and kernel would spend much of its time collecting.
gc.set_threshold(50_000)
