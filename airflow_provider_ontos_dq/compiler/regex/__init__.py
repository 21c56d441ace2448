"""Translates XPath and ECMAScript regular expressions for Java (Spark) and Rust (Sail)."""
