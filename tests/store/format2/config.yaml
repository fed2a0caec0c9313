name: run
seed: 0
data:
  missing: []
  skip_rows: []
  adapter: table
  path: /srv/example/rows.csv
  target: churn
  label_map: {}
  test: 0.2
  validation: 0.0
  seed: 0
  stream: false
features:
  scale: standard
  ignore: []
  numeric: []
  categorical: []
  text: []
  reference: {}
  missing: impute
  polynomial: 1
  curves: false
  ngrams:
    words: 1
    characters: 0
  max_levels: 1000000
model:
  kind: auto
  initial_bias: 0.0
loss:
  name: cross_entropy
  label_smoothing: 0.0
  reduction: mean
  l2: auto
  l1: 0.0
  firth: false
optimizer:
  name: exact
strategy:
  name: auto
  memory_growth: true
evaluation:
  threshold: 0.5
  by: []
