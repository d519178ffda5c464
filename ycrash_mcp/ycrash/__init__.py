"""The yCrash REST client."""
