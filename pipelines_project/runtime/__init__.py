"""The process and the machine that the code runs on."""
