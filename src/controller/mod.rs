//! Folds ConfigReports into the status of each Generic.
