"""scalingModifiers: the part of the expr language that works on numbers, and the stage that applies it."""
