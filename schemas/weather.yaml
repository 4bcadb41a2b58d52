# A pandera schema. Its rules say what is impossible; what is merely unusual is left to outliers and drift.
schema_type: dataframe
strict: true
unique: [origin, time_hour]
columns:
  origin:
    dtype: str
    checks: {isin: [EWR, JFK, LGA]}
  temp:  # degrees Fahrenheit
    dtype: float64
    nullable: true
    checks: {greater_than_or_equal_to: -60, less_than_or_equal_to: 130}
  dewp:  # dew point, degrees Fahrenheit
    dtype: float64
    nullable: true
    checks: {greater_than_or_equal_to: -60, less_than_or_equal_to: 100}
  humid:  # relative humidity, percent
    dtype: float64
    nullable: true
    checks: {greater_than_or_equal_to: 0, less_than_or_equal_to: 100}
  wind_dir:  # degrees
    dtype: float64
    nullable: true
    checks: {greater_than_or_equal_to: 0, less_than_or_equal_to: 360}
  wind_speed:  # miles per hour
    dtype: float64
    nullable: true
    checks: {greater_than_or_equal_to: 0, less_than_or_equal_to: 200}
  wind_gust:  # miles per hour; empty in an hour without gusts
    dtype: float64
    nullable: true
    checks: {greater_than_or_equal_to: 0, less_than_or_equal_to: 250}
  precip:  # inches
    dtype: float64
    nullable: true
    checks: {greater_than_or_equal_to: 0}
  pressure:  # millibars at sea level
    dtype: float64
    nullable: true
    checks: {greater_than_or_equal_to: 0}
  visib:  # miles
    dtype: float64
    nullable: true
    checks: {greater_than_or_equal_to: 0}
  time_hour:
    dtype: datetime64[ns, UTC]
