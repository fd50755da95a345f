"""The one reader behind every notebook that takes a file."""

from lib.tables.columns import Column
from lib.tables.files import Source
from lib.tables.reading import column_names, read_table
