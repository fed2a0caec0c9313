# Curves and pairs: a penguin's island from its bill. The report draws each curve, and the pair's map.
data:
  adapter: penguins
  target: island
features:
  use: [bill_length_mm, bill_depth_mm]
  curves: true
  pairs: auto
