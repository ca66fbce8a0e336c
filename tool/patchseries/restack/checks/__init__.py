"""The checks on carried series. `driver.CHECKS` lists them."""
