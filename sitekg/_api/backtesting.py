"""Backtests and reports."""

from kg_services.ranking.backtest import backtest as backtest
from kg_services.ranking.backtest_results import BacktestResult as BacktestResult
from kg_services.report.html_report import report as report
