# yaml-language-server: $schema=config.schema.json
# The example: hourly weather at New York's airports. Paths are relative to this file.
name: weather
schema: schemas/weather.yaml
train: examples/weather/train.csv
batches: examples/weather/incoming/*.csv
store: artifacts
output: output

time: time_hour
passthrough: [wind_dir]            # a compass bearing: 360 is next to 10, so scaling it means nothing
validation: {max_rejected: 0.05}   # up to 5% of the rows may be quarantined before a batch fails
split: {by: time, test: 0.2}
outliers: {k: 1.5, action: flag}
scaling: {method: standard, columns: {precip: maxabs}}
drift: {period: day}
