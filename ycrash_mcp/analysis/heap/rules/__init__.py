"""What can be wrong with a heap. Each rule's `examine` gives its findings, figures and evidence."""
