"""`diagnose_jvm`: gather evidence from a running JVM, analyse it, and rank what is found."""
