"""An unsealed study's records, results, receipts and exports."""
