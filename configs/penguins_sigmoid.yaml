# A penguin's sex from two measurements, with the decision boundary and standard errors.
data:
  adapter: penguins
  target: sex
features:
  use: [bill_depth_mm, body_mass_g]
loss:
  l2: 0
