# Admission from two exam scores, by a million steps of plain gradient descent.
# The data is from exercise 2 of Andrew Ng's Machine Learning course, and is fetched when absent.
data:
  path: data/ex2data1.txt
  url: https://raw.githubusercontent.com/dibgerge/ml-coursera-python-assignments/master/Exercise2/Data/ex2data1.txt
  sha256: ed7298995232c17a7f1bc50c9807cb7216337563e4a7c00bfcaa8f5d6bd32f02
  header: false
  columns: [exam_1, exam_2, admitted]
  test: 0
features:
  scale: none
model:
  kind: sigmoid
  initial_bias: -0.9
loss:
  reduction: mean
optimizer:
  name: sgd
  learning_rate: 0.001
training:
  epochs: 1000000
  batch_size: full
  log_every: 100
