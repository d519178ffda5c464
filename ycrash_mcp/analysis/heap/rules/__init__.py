"""What can be wrong with a heap. Each module has one rule, and gives its findings, figures and evidence."""
