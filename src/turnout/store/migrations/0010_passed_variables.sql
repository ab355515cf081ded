-- The names of environment variables that steps were given through pass_env. Their values are never stored.
CREATE TABLE passed_variables (name TEXT PRIMARY KEY);
