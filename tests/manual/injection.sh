# A bundle of one or two notes delivers so readily that it gives no leads.
cd knowledge-base
printf '# Rolling back\n\nPromote the previous image, and never revert a migration by hand.\n' > rollback.md
echo 'Prices are stored in cents, as integers.' > prices.md
echo 'Timestamps are stored in UTC.' > times.md
echo 'Invoices are rendered by the billing worker.' > invoices.md
echo 'Translations live in the locales folder.' > translations.md
echo 'Product photos are served from the CDN.' > photos.md
echo 'Coupons expire at midnight in Berlin.' > coupons.md
cd ..
