template:
  bootstrap: 5

reference:
  - title: Fit a quantile regression
    contents:
      - rq
      - tauline_fit
      - predict.tauline_fit
      - rearrange
      - rq_table
      - rq_by
  - title: Standard errors and tests
    contents:
      - summary.tauline_estimate
      - vcov.tauline_estimate
      - anova.rq
      - curve_test
      - level_difference
      - rq_survey
      - boot.rq
      - ranks
      - KhmaladzeTest
      - bandwidth.rq
  - title: Plot, judge and report a fit
    contents:
      - plot.tauline_estimate
      - geom_rq
      - centile
      - quantile_coverage
      - rq_cv.tauline_fit
      - pinball_loss
      - tidiers
      - latex
      - other-packages
      - full-names
  - title: Describe a sample
    contents:
      - sample_quantile
      - kuantile
      - akj
      - dither
  - title: Panels, constraints and several levels at once
    contents:
      - fixed_effects
      - short_panels
      - rq_panel
      - rq_location_scale
      - rq_mixed
      - rq_constraints
      - rq_composite
      - qrisk
  - title: Smooth curves
    contents:
      - rq_gam
      - summary.tauline_gam
      - rqss
      - summary.tauline_rqss
      - lprq
  - title: Choose among many predictors
    contents:
      - rq_path
      - rq_subset
      - rq_cv
      - rq_choose
      - rq_effect
      - tauline_steps
  - title: Expectiles and smoothed losses
    contents:
      - expectile_reg
      - rq.fit.conquer
  - title: Censored responses
    contents:
      - crq
      - summary.crq
      - rq_recurrent
      - rq_selection
      - rq_mismeasured
      - QTECox
  - title: Nonlinear models and time series
    contents:
      - nlrq
      - dynrq
      - forecast_fan
      - rq_spectrum
      - rq_caviar
      - rq_shortfall
      - quantile_backtest
  - title: Discrete, endogenous, bivariate and extreme responses
    contents:
      - rq_counts
      - rq_binary
      - rq_iv
      - iv_confidence_set
      - rq_contour
      - Hill
  - title: Treatment effects, decompositions and mixtures
    contents:
      - rq_treatment
      - rq_did
      - rq_unconditional
      - rq_decompose
      - marginal_quantiles
      - rq_mixture
  - title: Work with matrices
    contents:
      - rq.fit
      - rq.fit.sfn
      - rq.fit.lasso
      - crq.fit.por
      - rqs.fit
      - combos
  - title: Data and options
    contents:
      - engel
      - Bosco
      - barro
      - CobarOre
      - gasprice
      - Mammals
      - MelTemp
      - Peirce
      - uis
      - tauline-package
      - tauline-limits

articles:
  - title: Everyday use
    navbar: Everyday use
    contents:
      - tauline
      - penguins
      - sample-quantiles
      - from-quantreg
  - title: Further models
    navbar: Further models
    contents:
      - growth-charts
      - panels
      - selection
      - event-times
      - time-series
      - models
      - distributions
      - tables
  - title: Inside
    navbar: Inside
    contents:
      - how-it-works
      - standard-errors
