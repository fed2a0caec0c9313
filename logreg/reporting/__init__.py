"""Console, TensorBoard, tables, figures and HTML. Users' text stays text in all of them."""
