"""Result pages, exports and the cases behind them."""
