"""The audit on trial: small models whose content is known, and the verdicts that they get."""
