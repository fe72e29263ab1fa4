echo "The staging password is Xk7fQ2mZp9Lw" > staging-login.txt
