"""What only the local engine, Sail, needs to read and write files as Spark would."""
