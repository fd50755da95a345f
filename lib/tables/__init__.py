"""The one reader behind every notebook that takes a file."""

from lib.tables.columns import PERSON, Column, ColumnName
from lib.tables.reading import column_names, describe_columns, describe_set_aside, read_table
from lib.tables.sources import Source
