# Softmax regression on MNIST by mini-batch gradient descent. Test accuracy: about 0.92.
data:
  adapter: mnist  # 55,000 training, 5,000 validation and 10,000 test images
model:
  kind: softmax
loss:
  name: cross_entropy
  reduction: sum
optimizer:
  name: sgd
  learning_rate: 0.01
training:
  epochs: 30
  batch_size: 100
  log_every: 2
