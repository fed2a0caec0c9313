# The optimum of softmax regression on all 60,000 MNIST images. Test accuracy: 0.9256.
data:
  adapter: mnist
  validation: 0
loss:
  l2: 1.6666666666666667e-5  # 1 / 60,000, which is scikit-learn's C = 1
