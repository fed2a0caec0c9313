# Arrays from your own function. On MNIST, test accuracy is about 0.91.
data:
  adapter: python
  loader: custom_loader.py:load_data
optimizer:
  name: adam
  learning_rate: 0.01
training:
  epochs: 40
  batch_size: full
