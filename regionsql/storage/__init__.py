"""Reading and writing a library's rows, without losing what users wrote."""
