"""The functions at the top of the package, such as `tg.zeros` and `tg.cat`."""
