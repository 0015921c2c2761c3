/** Extensions that call other systems or write files. Their libraries have the same names. */
const EXTENSIONS = `dblink http pg_net pg_curl pg_background pg_dbms_job pgsmtp pg_smtp_client amqp pgmemcache plproxy
  aws_lambda aws_s3 aws_ml azure_ai azure_storage google_ml_integration`
/** Schemas that are made for such functions, where they may be in any language and belong to no extension. */
const SCHEMAS = `aws_lambda aws_s3 aws_bedrock aws_comprehend aws_sagemaker azure_ai azure_storage google_ml
  utl_file utl_http utl_mail utl_smtp utl_tcp`
const FUNCTIONS = 'dblink dblink_exec pg_background_launch http_get http_post http_put http_patch http_delete'
/** What stored code can do without any extension: COPY to a file or program, or a call that no rollback undoes. */
const CODE = String.raw`\mcopy\M[^;]*\m(to\s+(e?''+/|%L)|(to|from)\s+program\M)|\m(lo_export|pg_file_write|pg_logical_emit_message)\s*\(`

/** Objects from this oid on were made after initdb. */
const FIRST_USER_OID = 16_384

const list = (words: string): string => `'{${words.split(/\s+/).join()}}'`

/** Changes whenever a function is made, replaced or dropped, and takes far less time than reading their code. */
export const CODE_VERSION = `(SELECT concat_ws(' ', current_database(), count(*), sum(hashtextextended(oid || ' ' || xmin, 0)))
  FROM pg_proc WHERE oid >= ${FIRST_USER_OID})`

/**
 * SQL that names something through which a statement can write where no rollback reaches, or is null. The functions'
 * code is searched only if the condition `readCode` holds.
 */
export const unsafeFeatureSql = (readCode = 'true'): string => `coalesce(
  (SELECT 'the foreign table ' || ftrelid::regclass FROM pg_foreign_table
    WHERE pg_relation_is_updatable(ftrelid, true) <> 0 LIMIT 1),
  (SELECT 'the extension ' || extname FROM pg_extension WHERE extname = ANY (${list(EXTENSIONS)}) LIMIT 1),
  (SELECT 'the language ' || lanname FROM pg_language WHERE lanispl AND NOT lanpltrusted LIMIT 1),
  (SELECT format('the function %s.%I', pronamespace::regnamespace, proname) FROM pg_proc WHERE oid >= ${FIRST_USER_OID}
    AND (proname = ANY (${list(FUNCTIONS)}) OR pronamespace IN (SELECT oid FROM pg_namespace WHERE nspname = ANY (${list(SCHEMAS)}))
      OR split_part(probin, '/', -1) = ANY (${list(EXTENSIONS)})
      OR (${readCode} AND probin IS NULL AND CASE WHEN prosrc = '' THEN pg_get_function_sqlbody(oid) ELSE prosrc END
        ~* E'${CODE.replaceAll('\\', '\\\\')}')) LIMIT 1))`
