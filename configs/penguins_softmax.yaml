# A mixed table with missing values: the species of a penguin, from everything else known about it.
data:
  adapter: penguins
  target: species
evaluation:
  folds: 5
