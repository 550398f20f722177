"""The site, the API and the command line. The modules behind them are internal."""

__version__ = "0.1.0"
