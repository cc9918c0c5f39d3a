core_sources += files(
  'csv.c',
  'export.c',
  'jsonl.c',
  'lines.c',
  'parquet/column.c',
  'parquet/metadata.c',
  'parquet/rows.c',
  'parquet/writer.c',
)

subdir('perfetto')
subdir('prometheus')
