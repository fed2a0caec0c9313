name: run
seed: 0
data:
  adapter: npz
  path: /srv/example/rows.npz
  label_map: {}
  validation: 0.0
  seed: 0
features:
  scale: standard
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
