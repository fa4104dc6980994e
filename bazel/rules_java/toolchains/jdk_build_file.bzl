"""No Java is built."""

JDK_BUILD_TEMPLATE = ""
