name: penguins
train: penguins.csv
read: {na_values: [NA]}
passthrough: [studyName, Sample Number, Region, Stage, Comments]  # kept in the output, but no features
scaling: {fill: median, indicator: true}
encode:
  method: onehot
  target: Body Mass (g)
  columns: {Date Egg: [month]}
