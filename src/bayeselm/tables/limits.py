"""The largest tables and models that bayeselm accepts.

Each limit sits well above real use. They exist so that a wrong or damaged file is refused in seconds
instead of filling the memory.
"""

MAX_COLUMNS = 10_000
MAX_CLASSES = 1_000
# Distinct values of a column that the user declares categorical.
MAX_CATEGORIES = 10_000
# In characters. Excel's own limit is 32,767.
MAX_CELL_LENGTH = 100_000
# For a table that is read whole. One that is read in chunks may have any size.
MAX_UNPACKED_TABLE_BYTES = 1_000_000_000
MAX_UNPACKED_MODEL_BYTES = 1_000_000_000
