"""What any part may need of the machine: threads, memory, storage and array types."""
