"""The use cases, one home each. A front end parses, calls one of these and shows what comes back."""
