SELECT family, is_baseline, backtest
FROM model.serving
ORDER BY family = 'early_warning' DESC, family
