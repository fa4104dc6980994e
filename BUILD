alias(
    name = "tickgate",
    actual = "//cli:tickgate",
)
