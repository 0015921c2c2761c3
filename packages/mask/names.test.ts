import { expect, it } from 'vitest'
import { createMasker } from './masker.js'

// Model-labelled fields, after the conventions of payment, banking, identity and shop APIs. Every value is made up.
// A dot nests a field in another. All names before one colon are tried with the value after it.

const SENSITIVE = `
password password_digest userPwdEnc USER_PWD userpwd passwordHash hashed_password encrypted_password pw2 : hunter2x
newPassword password_confirmation oldPasswd smtp_password DB_PASSWORD dbpass loginPw pwdVal passphrase : hunter2x
passwordResetToken reset_password_token passwordSalt passwordHint tempPassword1 mypasswordvalue 비밀번호 : hunter2x
tokenValue token_string accessToken refresh_token id_token authTkn csrfmiddlewaretoken tokenData apitoken : q8Zr2LmX
api_key_value apiKey2 APIKey x-api-key apikeyvalue encryptionKey enc_key privateKeyPem signingKey masterKey : q8Zr2LmX
client_secret secretValue secret_key_base webhookSecret SecretAccessKey secretAnswer totp_secret secret_id : q8Zr2LmX
recoveryCodes backup_codes recovery.codes mfaCode verification_code activationCode licenseKey sms_code : 4821-9930
session_data sessionKey session sessionid JSESSIONID session.id session_state userSession sessionValue : gAJ9cQBYDQ7x
credentials.db.host connectionString mnemonic seed_phrase securityAnswer authHash cookieValue jwtRaw : apple tree 9
pin pinCode cardPin pin_number otp otpValue cvv2 card.cvc : 4821
mobile mobileNo mobile_phone phone1 phone_2 telNo TEL_NO telno tel3 cellPhone hpNo mblNo phoneNumber : 5550142
homePhone phoneHome contactNumber fax msisdn phone.number emergencyPhone phoneEmergency 휴대폰번호 whatsapp : 5550142
rrn1 rrn_front juminNo1 jumin1 residentNo1 residentRegNoFront resident_number_1 주민번호앞자리 rrnFirst : 900101
rrn2 rrn_back juminNo2 jumin2 residentNo2 residentRegNoBack resident_number_2 residentIdBack rrnEnc : 1234567
ssn ssnLast4 socialSecurityNumber taxId tax_number nationalId passportNumber passport.number driversLicense : 5730921
iban IBAN payeeIban iban_number debtorAccount.iban : DE00123456780000000000
accountNumber account_no acctNo ACCT_NBR accountno bankAccountNumber account.number toAcctNo 계좌번호 : 110-234-567890
account fromAccount debit_account bankAccount routingNumber sort_code beneficiaryAccount : 110234567890
cardNumber card_no ccNumber card.number pan maskedPan creditCard : 5123456789
birthDate birth_date dateOfBirth date_of_birth dob DOB birthday dateofbirth birthYmd custBrdt bornOn 생년월일 : 1984-08-12
birthYear dob.year birth.month spouseBirthDate : 1984
ip clientIp client_ip ipAddress ip_addr remoteAddr REMOTE_ADDR lastLoginIp last_sign_in_ip ipv4 sourceIp : 10.0.0.7
x-forwarded-for X-Real-IP cf-connecting-ip true-client-ip userip client.address : 10.0.0.7
firstName first_name lastName surname given_name family_name middleName fname maidenName firstname : Quillon
fullName full_name legalName customerName custNm CUST_NM accountHolderName holder_name cardholderName : Quillon Zarbeck
nameOnCard payeeName beneficiary_name recipientName senderName contactName billing_name mbrNm 성명 예금주 : Quillon Zarbeck
customer.name user.name owner.name employees.name billing_details.name author.displayName name.first : Quillon Zarbeck
customer holder payee author owner createdBy approved_by accountHolder customerNameKana patient.name.text : Quillon Zarbeck
username user_name userName nickname login screen_name user : quillon
name memo note greeting : Erika Mustermann
address addr1 address_line_2 addressLine1 street streetAddress street_name shippingAddress homeAddr 주소 : Quillweg 7
address.line1 address.city billingAddress.street shipping_address.name addressDetail roadAddr birthPlace : Quillweg 7
postalCode postcode zip zip_code zipCd address.postal_code houseNumber : 90210
email emailAddress contact_email : quillon@intranet
note config.value key : sk_live_4eC39HqLyjWDarjtT1zdp7dc
note : ghp_16C7e42F292c6912E7710c838347Ae178B4a
note : xoxb-1234567890-abcdefghij
note : AKIAIOSFODNN7EXAMPLE
note : whsec_9f8e7d6c5b4a39281706
note : $2b$10$N9qo8uLOickgx2ZMRZoMyeIjZAgcfl7p92ldGxad68LJZdL17lhWy
note reference : DE89370400440532013000
note : GB82 WEST 1234 5698 7654 32
note origin : 203.0.113.70
note : 2001:db8:85a3::8a2e:370:7334
note location : 742 Evergreen Terrace
guarantorName trusteeName shipToName Cdtr.Nm recvNm name.formatted shopperName.infix loginId : Quillon Zarbeck
id_number personalIdentityNumber tax_identifier smsNumber landline CreditorAccount.Identification BirthDateTime : 80200110
totpSeed wrappedKey tls.key pinBlock track2Data : Vt7pQ2xLm9Ka
`

const READABLE = `
productName product_name prodNm itemName categoryName brandName planName companyName merchantName bankName : Blue Widget
product.name category.name categories.name products.displayName item.name tags.name store.name name title : Blue Widget
fileName hostname tableName eventName roleName branchName fundName customerGroupName user.team.name : Blue Widget
productName brand title product.name product.fullName : Calvin Klein Jeans
tokenCount sessionCount passwordLength phoneCount addressCount maxTokens prompt_tokens totalTokens pinAttempts : 1250
amount balance account.balance accountBalance fee mobileFee authorizationAmount tokenLimit sessionTimeout : 1234567890
accountId account_id customerId userId addressId orderId tokenId apiKeyId phoneId passportId cardId id : 110234567890
orderNumber order_no invoiceNumber trackingNumber serialNumber referenceNo transactionId address.id : 110234567890
accountId customer user owner paymentMethod idempotencyKey requestId traceId : cus_NffrFeUfNV2Hib9x
id orderId customerId key userId createdBy account : 0b9e3c1a-7f52-4d0e-9c3b-5a1d2e8f4b60
addressType address.type phoneType phone.type tokenType token_type accountType credentialType nameType : primary
sessionStatus authorizationStatus passwordPolicy passwordStrength signatureAlgorithm authMethod cookieConsent : primary
secretName tokenName tokenScope tokenSymbol apiKeyName emailStatus ipVersion authProvider pinColor : primary
shipping billing profile client sender driver mobile session channel device mobileApp secretary tokenizer : primary
passwordChangedAt password_updated_at tokenExpiresAt tokenExpiry sessionStartedAt emailVerifiedAt : 2027-01-02T09:00:00Z
lastLoginAt createdAt address.updatedAt valueDate date passportExpiry phoneVerifiedAt : 2027-01-02T09:00:00Z
hasPassword isMobile is_phone_verified passwordRequired mobileYn useOtp : Y
address.country addressCountry phoneCountryCode country currency birthCountry : DE
sortKey cacheKey partitionKey key code statusCode errorCode couponCode productCode security.code : WINTER-27
login.code verification.code : OK
hotel telemetry compass bypass passenger_count shipment recipe description microphone zipper : 4 stars
city category author publisher : Springfield
version appVersion host : 10.2.45.1
walletAddress contractAddress address : 0x52908400098527886E0F7030069857D2E4169EE7
reference sku : DE00370400440532013000
commit etag checksum sha : 5f4dcc3b5aa765d61d8327deb882cf99aa765d61
url : https://shop.example/orders/0b9e3c1a-7f52-4d0e-9c3b-5a1d2e8f4b60/items?page=2&sort=name
url : /orders/ORD-2027-000123/confirm?t=1798895954000
url : https://cdn.example/assets/app.3f9a1c7e5b2d4f60a8c1e3b5d7f90a2c.js?v=9a1c7e5b2d4f
url : /articles/how-to-train-your-dragon?ref=newsletter-2027
url : /payments/pi_3MtwBwLkdIwHu7ix28a3tqPa
url : /products/507f1f77bcf86cd799439011
url : /users/me
plan.nickname providerName offerName vendorName : Premium Plus
lastPasswordChange pwdLastSet addressSince : 2027-01-02T09:00:00Z
`

const masker = createMasker({ add: [], exempt: [] }, Buffer.alloc(32))

function fieldsIn(table: string): [path: string, value: string][] {
  return table
    .trim()
    .split('\n')
    .flatMap((line) => {
      const [names, value] = line.split(' : ')
      return names.split(' ').map((name) => [name, value])
    })
}

function kept([path, value]: [string, string]): string {
  const body = path.split('.').reduceRight<unknown>((inner, name) => ({ [name]: inner }), value)
  return masker.observation({ status: 200, headers: [], body: Buffer.from(JSON.stringify(body)) }, '/').body
}

it('masks each sensitive field whole', () => {
  const fields = fieldsIn(SENSITIVE)
  expect(fields.length).toBeGreaterThan(250)
  expect(fields.filter((field) => !/:"\[[a-z-]+:[a-z]{10}\]"\}+$/.test(kept(field))).map(String)).toEqual([])
})

it('leaves product names, amounts, ids and descriptions of secrets readable', () => {
  const fields = fieldsIn(READABLE)
  expect(fields.length).toBeGreaterThan(150)
  expect(fields.filter((field) => !kept(field).includes(field[1])).map(kept)).toEqual([])
})
