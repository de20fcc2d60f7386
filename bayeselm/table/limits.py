"""The largest tables and models that bayeselm accepts.

Each limit sits well above real use. They exist so that a wrong or damaged file is refused in seconds
instead of filling the memory.
"""

MAX_COLUMNS = 10_000
# Of a sparse matrix, which is made dense: 2 GB.
MAX_SPARSE_CELLS = 250_000_000
MAX_CLASSES = 1_000
# Distinct values of a column that the user declares categorical.
MAX_CATEGORIES = 10_000
# In characters. Excel's own limit on a cell is 32,767.
MAX_CELL_LENGTH = 100_000
MAX_LINE_LENGTH = 10_000_000
# For a table that is read whole. One that is read in chunks may have any size.
MAX_UNPACKED_TABLE_BYTES = 1_000_000_000
MAX_CELLS = 100_000_000
# Lower, because a workbook's text is held as Python objects while it is read.
MAX_UNPACKED_WORKBOOK_BYTES = 500_000_000
MAX_UNPACKED_MODEL_BYTES = 1_000_000_000
