ranksweep_add_library(analysis
  SOURCES commands.cpp
  LIBRARIES ranksweep_report $<BUILD_INTERFACE:CLI11::CLI11>)
