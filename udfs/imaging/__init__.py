"""From bytes to upright sRGB pixels and a validity mask; colour spaces."""
