"""Claims about the whole model, most of them about pairs of inputs.

`procedure` is the way that every check takes. `verify`, `monotone`, `influence` and `stability`
are the searches, and `policy` runs several from a file. `pairs` serves those that compare two
inputs. The results, in `verdict` and `measures`, load without the engine.
"""
