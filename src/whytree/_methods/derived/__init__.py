"""What the methods do otherwise for a model with derived columns.

A proof lets those columns take any values, whatever the raw ones hold. So it stays a proof, but the
inputs that break a claim there may not exist. These modules look for raw rows that do.
"""
